<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
<PeriodicBoxVectors>
<A x="2" y="0" z="0"/>
<B x="0" y="2" z="0"/>
<C x="0" y="0" z="2"/>
</PeriodicBoxVectors>
<Particles>
<Particle mass="2"/>
<Particle mass="1"/>
<Particle mass="1"/>
<Particle mass="1"/>
</Particles>
<Constraints/>
<Forces>
<Force energy="periodicdistance(x,y,z,a,g,0)" forceGroup="0" name="CustomExternalForce" type="CustomExternalForce" version="1">
<PerParticleParameters>
<Parameter name="a"/>
</PerParticleParameters>
<GlobalParameters>
<Parameter default="1" name="g"/>
</GlobalParameters>
<Particles>
<Particle index="0" param1="1"/>
</Particles>
</Force>
<Force energy="distance(g1,g2)" forceGroup="0" groups="2" name="CustomCentroidBondForce" type="CustomCentroidBondForce" usesPeriodic="0" version="3">
<PerBondParameters/>
<GlobalParameters/>
<EnergyParameterDerivatives/>
<Groups>
<Group>
<Particle p="0"/>
<Particle p="1"/>
</Group>
<Group>
<Particle p="2" weight="1"/>
<Particle p="3" weight="2"/>
</Group>
</Groups>
<Bonds>
<Bond g1="0" g2="1"/>
</Bonds>
<Functions/>
</Force>
<Force forceGroup="0" frequency="25" name="MonteCarloMembraneBarostat" pressure="1" randomSeed="0" rigidScaling="1" surfaceTension="2" temperature="300" type="MonteCarloMembraneBarostat" version="1" xymode="0" zmode="1"/>
</Forces>
</System>
